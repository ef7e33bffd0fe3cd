# Only for a threshold on runs that were kept from release 0.2.0 or earlier.


rule validate:
    input:
        VALIDATE.inputs,
    output:
        f"{RESULTS}/validations/{{dataset}}/{{family}}.json",
    log:
        f"{RESULTS}/logs/validations/{{dataset}}/{{family}}.log",
    wildcard_constraints:
        family="nets|trees",
    conda:
        family_environment
    resources:
        **VALIDATE_NEEDS,
    params:
        script=VALIDATE.script,
        spec=VALIDATE.spec,
        code=VALIDATE.code,
    message:
        "validate {wildcards.dataset}/{wildcards.family}"
    shell:
        COMMAND
