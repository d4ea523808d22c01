import argparse

from benchmarks import fitting, workflows

PARTS = {
    part.__name__: part
    for part in (
        *(fitting.single, fitting.batch, fitting.curve, fitting.regression),
        *(workflows.files, workflows.bootstrap, workflows.effect, workflows.power, workflows.start_up),
        fitting.rules,
    )
}

parser = argparse.ArgumentParser(description="Time madc beside independent baselines.")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
print("| What | Ratio | Target | Detail |\n|---|---|---|---|")
for name in parser.parse_args().parts or PARTS:
    for ratio in PARTS[name]():
        print(ratio, flush=True)
