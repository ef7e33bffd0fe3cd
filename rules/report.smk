rule aggregate:
    input:
        AGGREGATE.inputs,
    output:
        f"{RESULTS}/metrics.csv",
    log:
        f"{RESULTS}/logs/metrics.log",
    localrule: True
    conda:
        "../envs/report.yaml"
    params:
        script=AGGREGATE.script,
        spec=AGGREGATE.spec,
        code=AGGREGATE.code,
    message:
        "aggregate {output}"
    shell:
        COMMAND


rule table:
    input:
        TABLE.inputs,
    output:
        multiext(f"{RESULTS}/tables/{{table}}", ".md", ".tex", ".csv", ".html"),
    log:
        f"{RESULTS}/logs/tables/{{table}}.log",
    wildcard_constraints:
        table=product_names("tables"),
    localrule: True
    conda:
        "../envs/report.yaml"
    params:
        script=TABLE.script,
        spec=TABLE.spec,
        code=TABLE.code,
    message:
        "table {wildcards.table}"
    shell:
        COMMAND


rule figure:
    input:
        FIGURE.inputs,
    output:
        multiext(f"{RESULTS}/figures/{{figure}}", ".png", ".pdf"),
    log:
        f"{RESULTS}/logs/figures/{{figure}}.log",
    wildcard_constraints:
        figure=product_names("figures"),
    localrule: True
    conda:
        "../envs/report.yaml"
    params:
        script=FIGURE.script,
        spec=FIGURE.spec,
        code=FIGURE.code,
    message:
        "figure {wildcards.figure}"
    shell:
        COMMAND


rule report:
    input:
        REPORT.inputs,
    output:
        f"{RESULTS}/report.html",
    log:
        f"{RESULTS}/logs/report.log",
    localrule: True
    conda:
        "../envs/report.yaml"
    params:
        script=REPORT.script,
        spec=REPORT.spec,
        code=REPORT.code,
    message:
        "report {output}"
    shell:
        COMMAND
