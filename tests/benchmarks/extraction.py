"""Measure the model-free reading of rules on the labelled prompts, and on real ones if given."""

import argparse
import gzip
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path

from recalletta.rules.nlp.extract import extract_rules
from recalletta.rules.nlp.prefilter import may_hold_rule

DATA = Path(__file__).parents[1] / "rules" / "nlp" / "data"


def labelled(path):
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [line.split("\t", 1) for line in lines if line.strip()]


def share(part, whole):
    return f"{part}/{whole} ({part / whole:.1%})" if whole else "0/0"


def english(path, mistakes):
    rows = [
        (label == "rule", bool(extract_rules(prompt)), prompt) for label, prompt in labelled(path)
    ]
    right = sum(rule and found for rule, found, _ in rows)
    rules = [prompt for rule, _, prompt in rows if rule]
    print(
        f"{path.name}: {len(rows)} prompts, precision {share(right, sum(row[1] for row in rows))},"
        f" recall {share(right, len(rules))}, screen {share(sum(map(may_hold_rule, rules)), len(rules))}"
    )
    for rule, found, prompt in rows:
        if mistakes and rule != found:
            print(f"  {'missed' if rule else 'wrong'}: {prompt}")


def languages(path, mistakes):
    prompts = defaultdict(list)
    for language, prompt in labelled(path):
        prompts[language].append(prompt)
    print(f"{path.name}: passed by the screen")
    for language, texts in prompts.items():
        missed = [text for text in texts if not may_hold_rule(text)]
        print(
            f"  {language} {share(len(texts) - len(missed), len(texts))}",
            *(missed if mistakes else []),
        )


def real(folder, hits):
    with gzip.open(folder / "coding.sessions.jsonl.gz", "rt", encoding="utf-8") as lines:
        turns = [turn for line in lines for turn in json.loads(line)["turns"]]
    prompts = [turn["text"] for turn in turns if turn["role"] == "user"]
    passed, times = 0, []
    for prompt in prompts:
        began = time.process_time()
        passed += may_hold_rule(prompt)
        times.append((time.process_time() - began) * 1000)
    found = [rules for prompt in prompts if (rules := extract_rules(prompt))]
    slow = statistics.quantiles(times, n=100)[98]
    print(f"real prompts: the screen skips {share(len(prompts) - passed, len(prompts))}")
    print(f"  screen: median {statistics.median(times):.2f} ms, 99% under {slow:.2f} ms")
    print(f"  the extractor fires on {share(len(found), len(prompts))}")
    for rules in found if hits else []:
        for rule in rules:
            print(f"  - {rule.text}\n      {rule.quote}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "retrieval", nargs="?", type=Path, help="the folder of coding.sessions.jsonl.gz"
    )
    parser.add_argument("--hits", action="store_true", help="list the rules found in real prompts")
    parser.add_argument(
        "--mistakes", action="store_true", help="list the labelled prompts read wrongly"
    )
    arguments = parser.parse_args()
    for path in sorted(DATA.glob("english-*.tsv")):
        english(path, arguments.mistakes)
    for path in sorted(DATA.glob("languages-*.tsv")):
        languages(path, arguments.mistakes)
    if arguments.retrieval:
        real(arguments.retrieval, arguments.hits)


if __name__ == "__main__":
    main()
