from collections import ChainMap


rule list_results:
    """Record what the config asks for, and remove the tables that it no longer does."""
    output:
        contents=f"{OUT}/contents.json",
    localrule: True
    script:
        STAGE


# One rule for each family of tables, so that asking for a table runs only what it needs.
for family, analysis in study.families.items():
    stems = [f"{OUT}/tables/{name}" for name in analysis.tables[family]]

    rule:
        name:
            f"tabulate_{family}"
        input:
            **analysis.table_inputs()[family],
            contents=f"{OUT}/contents.json",
        output:
            tables=[f"{stem}.parquet" for stem in stems],
            sheets=report([f"{stem}.tsv" for stem in stems], category="Tables"),
            latex=[f"{stem}.tex" for stem in stems],
        script:
            STAGE


rule write_report:
    """The figures, and the page that holds everything."""
    input:
        **ChainMap(*(analysis.report_inputs() for analysis in study.analyses.values())),
        tables=[f"{OUT}/tables/{name}.parquet" for name in study.tables],
        every_format=study.targets["tables"],
    output:
        page=report(REPORT, category="Report"),
        findings=FINDINGS,
        stamp=f"{OUT}/report.json",
        figures=report(directory(f"{OUT}/figures"), patterns=["{name}.svg"], category="Figures"),
    script:
        STAGE
