"""The site file: what one cluster calls its account, partitions and GPUs."""

from pathlib import Path

from fedtab.errors import FedtabError
from fedtab.layout import SHIPPED_SITE
from fedtab.settings.study import SiteSettings
from fedtab.study.reading import checked, read_yaml

LOCAL_SITE = Path("site.yaml")


def read_site() -> SiteSettings:
    """Read `site.yaml` in the working folder, or else the one in the SLURM profile."""
    path = LOCAL_SITE if LOCAL_SITE.exists() else SHIPPED_SITE
    content = read_yaml(path)
    try:
        return checked(SiteSettings, content)
    except FedtabError as error:
        raise FedtabError(f"In {path}:\n{error}") from error


def slurm_request(site: SiteSettings, wants_gpu: bool) -> dict[str, str | int | None]:
    """The resources that the SLURM executor turns into sbatch options. None asks for nothing."""
    gets_gpu = wants_gpu and site.gpus
    by_gres = gets_gpu and site.gpu_syntax == "gres"
    by_count = gets_gpu and not by_gres
    return {
        "slurm_account": site.account,
        "slurm_partition": (site.gpu_partition if gets_gpu else None) or site.cpu_partition,
        "gpu": int(by_count),
        "gpu_model": site.gpu_model if by_count else None,
        "gres": ":".join(filter(None, ["gpu", site.gpu_model, "1"])) if by_gres else None,
    }
