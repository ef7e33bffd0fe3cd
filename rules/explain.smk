rule explain:
    input:
        EXPLAIN.inputs,
    output:
        f"{RESULTS}/explanations/{{dataset}}/{{family}}.json",
    log:
        f"{RESULTS}/logs/explanations/{{dataset}}/{{family}}.log",
    wildcard_constraints:
        family="nets|trees|blends",
    conda:
        family_environment
    resources:
        **EXPLAIN_NEEDS,
    params:
        script=EXPLAIN.script,
        spec=EXPLAIN.spec,
        code=EXPLAIN.code,
    message:
        "explain {wildcards.dataset}/{wildcards.family}"
    shell:
        COMMAND
