import argparse
import os

from benchmarks import fitting, sampling, sizes, workflows

PARTS = {
    part.__name__: part
    for part in (
        *(fitting.single, fitting.batch, fitting.curve, fitting.regression),
        *(
            workflows.files,
            workflows.bootstrap,
            workflows.effect,
            workflows.power,
            workflows.power_memory,
            workflows.start_up,
        ),
        *(sampling.hierarchy, sizes.interfaces, sizes.growth, fitting.rules),
    )
}

# NumPyro runs one chain on each device, and JAX sees a single one unless it is told otherwise before it starts.
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"

parser = argparse.ArgumentParser(description="Time madc beside independent baselines.")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
print("| What | Ratio | Target | Detail |\n|---|---|---|---|")
for name in parser.parse_args().parts or PARTS:
    for ratio in PARTS[name]():
        print(ratio, flush=True)
