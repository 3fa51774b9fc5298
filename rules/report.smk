rule list_results:
    """Record what the config asks for, and remove the tables that it no longer does."""
    output:
        contents=CONTENTS,
    log:
        f"{OUT}/logs/list_results.log",
    localrule: True
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("list_results"),
        runtime=minutes("list_results"),
    params:
        settings=settings("list_results", tables=" ".join(MADE)),
    script:
        "../workflow/scripts/list_results.py"


# One rule for each family of tables, so that asking for a table runs only what it needs.
for family in families(study):

    rule:
        name:
            f"tabulate_{family}"
        input:
            **table_inputs(family),
            contents=CONTENTS,
        output:
            tables=table_files(TABLES[family], [".parquet"]),
            sheets=report(table_files(TABLES[family], [".tsv"]), category="Tables"),
            latex=table_files(TABLES[family], [".tex"]),
        log:
            f"{OUT}/logs/tabulate/{family}.log",
        conda:
            ENV
        threads: 1
        resources:
            mem_mb=memory("tabulate"),
            runtime=minutes("tabulate"),
        params:
            settings=settings("tabulate", family=family),
        script:
            "../workflow/scripts/tabulate.py"


rule write_report:
    """The figures, and the page that holds everything."""
    input:
        tables=TARGETS["tables"],
        explanations=each(f"{SETTING}/explanations.parquet", study.settings("metaprobe")),
        clusters=TARGETS["clusters"],
        passes=table_inputs("warnings")["passes"],
        vectors=each(f"{SETTING}/vectors.json", study.settings()),
    output:
        page=report(REPORT, category="Report"),
        figures=report(directory(f"{OUT}/figures"), patterns=["{name}.svg"], category="Figures"),
    log:
        f"{OUT}/logs/write_report.log",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("write_report"),
        runtime=minutes("write_report"),
    params:
        settings=settings("write_report"),
    script:
        "../workflow/scripts/write_report.py"
