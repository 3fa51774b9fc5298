from collections import ChainMap


rule list_results:
    """Record what the config asks for, and remove the tables that it no longer does."""
    output:
        contents=f"{OUT}/contents.json",
    log:
        f"{LOGS}/list_results.log",
    benchmark:
        f"{BENCHMARKS}/list_results.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: stage("list_results").threads
    resources:
        mem_mb=stage("list_results").mem_mb,
        runtime=stage("list_results").runtime,
    params:
        step=stage("list_results").step,
    script:
        SCRIPT


# One rule for each family of tables, so that asking for a table runs only what it needs.
for family, analysis in study.analyses.families.items():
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
        log:
            f"{LOGS}/tabulate/{family}.log",
        benchmark:
            f"{BENCHMARKS}/tabulate/{family}.tsv"
        conda:
            ENVIRONMENT
        threads: stage(f"tabulate_{family}").threads
        resources:
            mem_mb=stage(f"tabulate_{family}").mem_mb,
            runtime=stage(f"tabulate_{family}").runtime,
        params:
            step=stage(f"tabulate_{family}").step,
        script:
            SCRIPT


rule write_report:
    """The figures, and the page that holds everything."""
    input:
        **ChainMap(*(analysis.report_inputs() for analysis in study.analyses.values())),
        tables=[f"{OUT}/tables/{name}.parquet" for name in study.analyses.tables],
        every_format=study.targets["tables"],
    output:
        page=report(REPORT, category="Report"),
        findings=FINDINGS,
        stamp=f"{OUT}/report.json",
        figures=report(directory(f"{OUT}/figures"), patterns=["{name}.svg"], category="Figures"),
    log:
        f"{LOGS}/write_report.log",
    benchmark:
        f"{BENCHMARKS}/write_report.tsv"
    conda:
        ENVIRONMENT
    threads: stage("write_report").threads
    resources:
        mem_mb=stage("write_report").mem_mb,
        runtime=stage("write_report").runtime,
    params:
        step=stage("write_report").step,
    script:
        SCRIPT
