rule download:
    input:
        DOWNLOAD.inputs,
    output:
        "downloads/{file}",
    log:
        "downloads/{file}.log",
    wildcard_constraints:
        file=one_of(path.removeprefix("downloads/") for path in PLAN.downloads),
    localrule: True
    conda:
        "../envs/data.yaml"
    params:
        script=DOWNLOAD.script,
        spec=DOWNLOAD.spec,
        code=DOWNLOAD.code,
    message:
        "download {wildcards.file}"
    shell:
        COMMAND


rule preprocess:
    input:
        PREPROCESS.inputs,
    output:
        manifest=f"{RESULTS}/data/{{dataset}}/manifest.json",
    log:
        f"{RESULTS}/logs/data/{{dataset}}.log",
    conda:
        "../envs/data.yaml"
    resources:
        **PREPROCESS_NEEDS,
    params:
        script=PREPROCESS.script,
        spec=PREPROCESS.spec,
        code=PREPROCESS.code,
    message:
        "preprocess {wildcards.dataset}"
    shell:
        COMMAND


rule partition:
    input:
        PARTITION.inputs,
    output:
        manifest=f"{RESULTS}/shards/{{dataset}}/{{partition}}/{{clients}}/{{seed}}/manifest.json",
    log:
        f"{RESULTS}/logs/shards/{{dataset}}/{{partition}}/{{clients}}/{{seed}}.log",
    conda:
        "../envs/data.yaml"
    resources:
        **PARTITION_NEEDS,
    params:
        script=PARTITION.script,
        spec=PARTITION.spec,
        code=PARTITION.code,
    message:
        "partition {wildcards.dataset}/{wildcards.partition}/{wildcards.clients}/{wildcards.seed}"
    shell:
        COMMAND
