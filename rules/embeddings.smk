rule embed:
    """One forward pass over a task, for all the layers that are not stored yet."""
    input:
        examples=EXAMPLES,
        model=model_record,
    output:
        layers=directory(f"{OUT}/passes/{{task}}/{{model}}/{{layers}}"),
    log:
        f"{OUT}/logs/embed/{{task}}/{{model}}/{{layers}}.log",
    benchmark:
        f"{OUT}/benchmarks/embed/{{task}}/{{model}}/{{layers}}.tsv"
    conda:
        ENV
    threads: threads_for("embed")
    resources:
        gpu=1,
        mem_mb=memory("embed"),
        runtime=minutes("embed"),
    params:
        settings=settings("embed"),
    script:
        "../workflow/scripts/embed.py"


rule pick_layer:
    """Link one layer of a pass into its setting's folder."""
    input:
        layers=forward_pass,
    output:
        vectors=VECTORS,
        stamp=f"{SETTING}/vectors.json",
    log:
        f"{OUT}/logs/pick_layer/{KEY}.log",
    wildcard_constraints:
        model=rf"(?!{READY}/){NAME}(\+random)?",
    localrule: True
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("pick_layer"),
        runtime=minutes("pick_layer"),
    params:
        settings=settings("pick_layer"),
    script:
        "../workflow/scripts/pick_layer.py"


rule ready_vectors:
    """Store a task's own vectors as an embedding would be."""
    input:
        examples=EXAMPLES,
        files=task_files,
        corpora=task_corpora,
    output:
        vectors=VECTORS,
        stamp=f"{SETTING}/vectors.json",
    log:
        f"{OUT}/logs/ready_vectors/{KEY}.log",
    wildcard_constraints:
        model=READY,
        layer="0",
    conda:
        ENV
    threads: 1
    resources:
        mem_mb=memory("ready_vectors"),
        runtime=minutes("ready_vectors"),
    params:
        settings=settings("ready_vectors"),
    script:
        "../workflow/scripts/ready_vectors.py"


rule embed_domains:
    """One forward pass over the ambiguity domains, for every layer and pooling."""
    input:
        examples=SENTENCES,
        model=model_record,
    output:
        layers=directory(f"{OUT}/ambiguity/embeddings/{{model}}"),
    log:
        f"{OUT}/logs/embed_domains/{{model}}.log",
    benchmark:
        f"{OUT}/benchmarks/embed_domains/{{model}}.tsv"
    conda:
        ENV
    threads: threads_for("embed_domains")
    resources:
        gpu=1,
        mem_mb=memory("embed_domains"),
        runtime=minutes("embed_domains"),
    params:
        settings=settings("embed_domains"),
    script:
        "../workflow/scripts/embed_domains.py"
