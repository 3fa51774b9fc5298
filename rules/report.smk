rule list_results:
    """Record what the config asks for, and remove the tables that it no longer does."""
    output:
        contents=f"{OUT}/contents.json",
    localrule: True
    script:
        STAGE


# One rule for each family of tables, so that asking for a table runs only what it needs.
for family, analysis in study.families.items():

    rule:
        name:
            f"tabulate_{family}"
        input:
            **analysis.table_inputs()[family],
            contents=f"{OUT}/contents.json",
        output:
            tables=[f"{OUT}/tables/{name}.parquet" for name in analysis.tables[family]],
            sheets=report(
                [f"{OUT}/tables/{name}.tsv" for name in analysis.tables[family]], category="Tables"
            ),
            latex=[f"{OUT}/tables/{name}.tex" for name in analysis.tables[family]],
        script:
            STAGE


rule write_report:
    """The figures, and the page that holds everything."""
    input:
        **{
            role: files
            for plan in study.analyses.values()
            for role, files in plan.report_inputs().items()
        },
        tables=[f"{OUT}/tables/{name}.parquet" for name in study.tables],
        every_format=study.targets["tables"],
    output:
        page=report(REPORT, category="Report"),
        figures=report(directory(f"{OUT}/figures"), patterns=["{name}.svg"], category="Figures"),
    script:
        STAGE
