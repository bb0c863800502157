"""Where a constraint only lists options or fixes a format, real models do as well as they do alone.

EXTRACTION_CASES=100 runs every case, as the benchmarks do.
"""

import json
import os
import random
import re

import pytest
import torch
from foreword.constraints import choice, json_schema
from foreword.decoding import Generator
from foreword.decoding.telling import told_prompt
from foreword.lm.pretrained import load_pretrained
from foreword.store import store

CASES = int(os.environ.get("EXTRACTION_CASES", "5"))
CAPITALS = dict(
    re.findall(
        r"(\w+):(\w+)",
        "Spain:Madrid Japan:Tokyo Iceland:Reykjavik Kenya:Nairobi Peru:Lima Norway:Oslo Cuba:Havana "
        "Egypt:Cairo Poland:Warsaw Hungary:Budapest Ghana:Accra Nepal:Kathmandu Chile:Santiago "
        "Latvia:Riga Mongolia:Ulaanbaatar Ireland:Dublin Senegal:Dakar Slovenia:Ljubljana",
    )
)
PEOPLE = ["Maria Costa", "Tom Baker", "Aiko Mori", "Omar Haddad", "Lena Vogel", "Ravi Nair", "Grace Obi"]
VALUES = {
    "name": PEOPLE,
    "city": list(CAPITALS.values()),
    "age": range(19, 80),
    "product": ["desk lamp", "kettle", "backpack", "office chair", "umbrella"],
    "quantity": range(2, 30),
    "price": [4.5, 19.99, 35, 120],
    "day": ["Monday", "Wednesday", "Friday"],
    "room": range(101, 420),
    "title": ["The Salt Road", "Winter Orchard", "A Map of Small Things"],
    "year": range(1950, 2020),
    "job": ["nurse", "pilot", "baker", "architect"],
}
SENTENCES = [
    "{name}, {age}, has lived in {city} since leaving school.",
    "Please send {quantity} of the {product} at ${price} each.",
    "On {day} we meet {name} in room {room}.",
    "{name} wrote the novel {title} in {year}.",
    "Our new {job}, {name}, joins us from {city} on {day}.",
]


def test_choice_agrees_with_scoring_each_option(gpt2):
    network, tokenizer = load_pretrained(store.find("gpt2"), torch.device("cpu"))
    rng = random.Random(0)
    for _ in range(CASES):
        *shown, asked, one, two, three = rng.sample(sorted(CAPITALS), 7)
        prompt = "".join(f"{country}: {CAPITALS[country]}\n" for country in shown) + f"{asked}:"
        options, scores = [CAPITALS[country] for country in sorted((asked, one, two, three))], []
        for option in options:
            own = tokenizer.encode(" " + option)
            with torch.no_grad():
                tokens = torch.tensor([tokenizer.encode(prompt) + own[:-1]])
                logs = network(tokens, logits_to_keep=len(own)).logits[0].log_softmax(-1)
            scores.append(logs[range(len(own)), own].sum())
        response, expected = gpt2.generate(prompt, choice(*options)), torch.stack(scores).softmax(0)
        assert response.choices[0].text == " " + options[expected.argmax()]
        assert [response.probabilities[each] for each in options] == pytest.approx(
            expected.tolist(), abs=0.02
        )


def extraction_cases(count, seed=0):
    rng = random.Random(seed)
    for at in range(count):
        sentence = SENTENCES[at % len(SENTENCES)]
        truth = {name: rng.choice(VALUES[name]) for name in re.findall(r"\{(\w+)\}", sentence)}
        kinds = {name: "string" if isinstance(it, str) else "integer" for name, it in truth.items()}
        properties = {name: {"type": "number" if name == "price" else kind} for name, kind in kinds.items()}
        schema = {"type": "object", "properties": properties, "required": list(truth)}
        yield f"Extract the details from this text: {sentence.format(**truth)}", json_schema(schema), truth


def fields_right(text, truth):
    """Lenient, for the model alone: a field may stand anywhere, and a number may be quoted."""
    pairs = re.findall(r'"(\w+)":\s*("[^"]*"|[\d.]+)', text)
    found = {(name.lower(), value.strip('"$').lower().removesuffix(".0")) for name, value in pairs}
    return sum((name, str(value).lower()) in found for name, value in truth.items())


@pytest.mark.measurement
def test_a_schema_extracts_no_fewer_fields_than_the_model_alone():
    smollm2, cases = Generator.load("smollm2"), list(extraction_cases(CASES // 2))
    ours = smollm2.generate_batch({"prompt": p, "constraints": rule, "chat": True} for p, rule, _ in cases)
    fields = {"chat": True, "decoding": "greedy", "finish": "anywhere", "max_tokens": 96}
    alone = smollm2.generate_batch({"prompt": told_prompt(p, rule), **fields} for p, rule, _ in cases)
    right = [
        sum(fields_right(it.choices[0].text, truth) for it, (*_, truth) in zip(side, cases, strict=True))
        for side in (ours, alone)
    ]
    total = sum(len(truth) for *_, truth in cases)
    print(f"Of {total} fields, {right[0]} are right with the schema and {right[1]} alone.")
    assert all(json.loads(it.choices[0].text) == it.choices[0].parsed for it in ours)
    assert right[0] >= max(right[1], 0.7 * total)
