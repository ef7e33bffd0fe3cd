rule install:
    input:
        INSTALL.inputs,
    output:
        "environments/{environment}.json",
    log:
        "environments/{environment}.log",
    wildcard_constraints:
        environment=one_of(Path(path).stem for path in PLAN.environments),
    localrule: True
    conda:
        "../envs/data.yaml"
    params:
        script=INSTALL.script,
        spec=INSTALL.spec,
        code=INSTALL.code,
    message:
        "install {wildcards.environment}, which takes minutes"
    shell:
        COMMAND
