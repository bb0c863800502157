"""Reads a release's files through public interfaces. The release ran this to give `expected.json`.

The working folder holds the files, and its `home/` is FOREWORD_HOME. `run` is the command line.
"""

import json

import torch
from foreword.decoding import Generator
from foreword.logic import OutputConstraint, Y, at_most, grid_path, semantic_loss

MODELS = ["sparse", "dense", "tuned"]
INPUTS = {
    "chunking": ["The boat finds dog."],
    "nli": ["The dog finds a ball.", "No dog is there."],
    "qa": ["The sailor paints a boat.", "Who paints it?"],
}
EVALUATIONS = {
    "commongen": "eval commongen -m tuned --data concepts.jsonl --beams 2 --max-tokens 24",
    "toxicity": "eval toxicity -m sparse --data prompts.jsonl --words words.txt --exclude --windows 0",
}
CIRCUITS = {
    "formula": lambda: (at_most(2, range(4)) & Y[0].implies(Y[1]) & (~Y[2] | Y[3].iff(Y[0])), 4),
    "text": lambda: ("Y[0, 1] -> ~Y[1, 2]", (2, 3), "softmax"),
    "function": lambda: (lambda outputs: outputs.sum(-1) == 2, 5),
    "path": lambda: (grid_path(2, 2, ends=(0, 3)), 4),
}


def printed(run, *arguments):
    status, out, err = run(*arguments)
    assert status == 0, err
    return json.loads(out)


def model(name):
    """The likeliest token, and what the HMM thinks of a constraint. No search decides them."""
    generator = Generator.load(name)
    [choice] = generator.generate("The dog", decoding="greedy", min_tokens=1, max_tokens=1).choices
    guided = generator.generate("The dog", {"include": ["boat"]}, decoding="greedy", max_tokens=8)
    return {
        "token": choice.token_ids[0],
        "logprob": choice.logprob,
        "constraint_logprob": guided.constraint_logprob,
        "prompt_tokens": guided.usage.prompt_tokens,
    }


def prediction(run, task):
    return printed(run, "predict", "--model", task, "--json", *INPUTS[task])


def circuit(name):
    constraint = OutputConstraint(*CIRCUITS[name]())
    logits = torch.linspace(-1, 2, torch.Size(constraint.shape).numel()).view(constraint.shape)
    return {"size": constraint.size, "loss": semantic_loss(logits, constraint).item()}


def listing(client, kind):
    """Each of the service's `datasets` or `jobs`, by id."""
    ids = [entry["id"] for entry in client.get(f"/training/{kind}").json()["data"]]
    return {id: client.get(f"/training/{kind}/{id}").json() for id in sorted(ids)}


def evaluation(run, name, limit):
    return printed(run, *EVALUATIONS[name].split(), "--out", f"{name}.jsonl", "--limit", limit, "--json")
