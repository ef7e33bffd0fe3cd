"""Where the workflow's own files lie: in the package once installed, else in the checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
IS_INSTALLED = (PACKAGE / "workflow" / "Snakefile").exists()
WORKFLOW = PACKAGE / "workflow" if IS_INSTALLED else PACKAGE.parent
CATALOGUE = WORKFLOW / "config" / "datasets.yaml"
DEFAULT_STUDY = WORKFLOW / "config" / "config.yaml"
LOCAL_STUDY = Path("study.yaml")  # in the working folder
PRESETS = {
    "demo": DEFAULT_STUDY,
    **{
        name: WORKFLOW / "config" / f"{name}.yaml"
        for name in (
            "paper",
            "paper-lite",
            "wide-search",
            "non-iid",
            "heterogeneity",
            "fedtree",
            "frameworks",
        )
    },
}
STUDY_TEMPLATE = WORKFLOW / "config" / "template.yaml"
SHIPPED_SITE = WORKFLOW / "profiles" / "slurm" / "site.yaml"
