rule embed:
    """One forward pass over a task, for all the layers that are not stored yet."""
    input:
        examples=EXAMPLES,
        model=model_record,
        pooling=pooling_files,
    output:
        layers=directory(f"{OUT}/passes/{{task}}/{{model}}/{{layers}}"),
    log:
        f"{LOGS}/embed/{{task}}/{{model}}/{{layers}}.log",
    benchmark:
        f"{BENCHMARKS}/embed/{{task}}/{{model}}/{{layers}}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("embed").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("embed").mem_mb,
        runtime=stage("embed").runtime,
    params:
        step=stage("embed").step,
    script:
        SCRIPT


rule embed_shard:
    """A share of a large pass. Its vectors go to the study's cache as they are made."""
    input:
        examples=EXAMPLES,
        model=model_record,
        pooling=pooling_files,
    output:
        shard=temp(f"{OUT}/.cache/shards/{SHARD}.json"),
    log:
        f"{LOGS}/embed_shard/{SHARD}.log",
    benchmark:
        f"{BENCHMARKS}/embed_shard/{SHARD}.tsv"
    conda:
        ENVIRONMENT
    threads: stage("embed_shard").threads
    resources:
        gpu=1,
        nodes=1,
        mem_mb=stage("embed_shard").mem_mb,
        runtime=stage("embed_shard").runtime,
    params:
        step=stage("embed_shard").step,
    script:
        SCRIPT


rule join_shards:
    """Store a large pass as `embed` stores a small one, a layer at a time."""
    input:
        examples=EXAMPLES,
        model=model_record,
        pooling=pooling_files,
        shards=shard_files,
    output:
        layers=directory(f"{OUT}/passes/{{task}}/{{model}}/{{layers}}"),
    log:
        f"{LOGS}/join_shards/{{task}}/{{model}}/{{layers}}.log",
    benchmark:
        f"{BENCHMARKS}/join_shards/{{task}}/{{model}}/{{layers}}.tsv"
    wildcard_constraints:
        task=adapter.passes.sharded_task,
    conda:
        ENVIRONMENT
    threads: stage("join_shards").threads
    resources:
        mem_mb=stage("join_shards").mem_mb,
        runtime=stage("join_shards").runtime,
    params:
        step=stage("join_shards").step,
    script:
        SCRIPT


ruleorder: join_shards > embed


rule pick_layer:
    """Link one layer of a pass into its setting's folder."""
    input:
        layers=forward_pass,
    output:
        vectors=VECTORS,
        stamp=f"{SETTING}/vectors.json",
    log:
        f"{LOGS}/pick_layer/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/pick_layer/{EACH}.tsv"
    wildcard_constraints:
        model=rf"(?!{READY}/){MODEL}",
    localrule: True
    conda:
        ENVIRONMENT
    threads: stage("pick_layer").threads
    resources:
        mem_mb=stage("pick_layer").mem_mb,
        runtime=stage("pick_layer").runtime,
    params:
        step=stage("pick_layer").step,
    script:
        SCRIPT


rule ready_vectors:
    """Store one layer of a task's own vectors as an embedding would be."""
    input:
        examples=EXAMPLES,
        files=task_files,
        corpora=task_corpora,
    output:
        vectors=VECTORS,
        stamp=f"{SETTING}/vectors.json",
    log:
        f"{LOGS}/ready_vectors/{EACH}.log",
    benchmark:
        f"{BENCHMARKS}/ready_vectors/{EACH}.tsv"
    wildcard_constraints:
        model=READY,
    group:
        stage("ready_vectors").layers
    conda:
        ENVIRONMENT
    threads: stage("ready_vectors").threads
    resources:
        in_turn=1,
        mem_mb=stage("ready_vectors").mem_mb,
        runtime=stage("ready_vectors").runtime,
    params:
        step=stage("ready_vectors").step,
    script:
        SCRIPT
