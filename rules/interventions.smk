rule edit_site:
    """Swap and erase the label at one site, and read the model's answers."""
    input:
        examples=EXAMPLES,
        model=model_record,
    output:
        shifts=f"{SETTING}/shifts.parquet",
        answers=f"{SETTING}/answers.parquet",
    log:
        f"{LOGS}/edit_site/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/edit_site/{EACH}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("edit_site").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("edit_site").mem_mb,
        runtime=stage("edit_site").runtime,
    params:
        step=stage("edit_site").step,
    script:
        SCRIPT


rule erase_layers:
    """Erase the label at all the residual layers together."""
    input:
        examples=EXAMPLES,
        model=model_record,
    output:
        shifts=f"{OUT}/erased/{{task}}/{{model}}/shifts.parquet",
    log:
        f"{LOGS}/erase_layers/{{task}}/{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/erase_layers/{{task}}/{{model}}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("erase_layers").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("erase_layers").mem_mb,
        runtime=stage("erase_layers").runtime,
    params:
        step=stage("erase_layers").step,
    script:
        SCRIPT
