"""The options that commands share, and how their text becomes the library's arguments."""

import json
import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import madc
from madc.errors import MadcError, choices

Code = Annotated[list[str], Parameter(allow_leading_hyphen=True)]
Files = Annotated[list[str], Parameter(help="Files of trials or counts: CSV, TSV, Excel, Parquet or .mat.")]
_READING, _MODEL, _SAMPLING, _OUTPUT = map(
    Group.create_ordered, ("Reading the file", "The model", "Sampling", "Output")
)


def pairs(name: str, texts: list[str], example: str, *, last: bool = False) -> list[tuple[str, str]]:
    """Split NAME=VALUE at the first '=', or at the `last` where names may hold one."""
    for text in texts:
        if "=" not in text:
            raise MadcError(f"--{name} {text} needs an equals sign, as in --{name} {example}.")
    return [
        (left.strip(), right)
        for left, _, right in (text.rpartition("=") if last else text.partition("=") for text in texts)
    ]


def numbers(name: str, text: str, kind: type = float) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise MadcError(
            f"--{name} takes {'whole ' * (kind is int)}numbers, separated by commas. Got {text!r}."
        ) from None


def named_numbers(name: str, texts: list[str], example: str) -> dict[str, float]:
    return {key: numbers(name, value.replace(",", ";"))[0] for key, value in pairs(name, texts, example, last=True)}


def words(text: str | None) -> list[str] | None:
    return None if text is None else [word.strip() for word in text.split(",")]


@Parameter(name="*", group=_READING)
@dataclass(kw_only=True)
class Reading:
    stimulus: str | None = None
    """Column that says where the stimulus was."""
    response: str | None = None
    """Column of responses."""
    strength: list[str] = field(default_factory=list)
    """Column of strengths (signed, if there is no stimulus column); or LABEL=COLUMN, once per alternative."""
    count: str | None = None
    """Column with the number of trials in each row."""
    subject: str | None = None
    """Column that names the subject. With several files, the default is the file's name; "" means one observer."""
    cue: str | None = None
    """Column that says where the cue pointed."""
    catch: Code = field(default_factory=list)
    """Stimulus code of trials without a stimulus."""
    nogo: Code = field(default_factory=list)
    """Response code for NoGo."""
    answer: Code = field(default_factory=list)
    """LABEL=CODE: the response code of an alternative."""
    alternatives: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """All the labels in order, separated by commas."""
    magnitudes: bool = False
    """Take the absolute value of each strength."""
    empty_response: str | None = None
    """What an empty response is: nogo, or skip for an aborted trial."""
    where: list[str] = field(default_factory=list)
    """Keep the rows that meet a condition, such as "rt < 2" or "block == 1, 2"."""
    relabel: str | None = None
    """Name alternatives relative to the cue: cued, hemisphere, ring, quadrants, or a .toml or .json file with a map."""
    sheet: str | None = None
    """Which sheet of a workbook, or which variable of a .mat file."""

    def read(self, files: list[str]) -> Any:
        answer: dict[str, list[str]] = {}
        listed = [part for text in self.answer for part in (text.split(",") if text.count("=") > 1 else [text])]
        for label, code in pairs("answer", listed, "left=f"):
            answer.setdefault(label, []).append(code)
        strength: Any = self.strength[0] if self.strength else None
        if len(self.strength) > 1 or "=" in (strength or ""):
            strength = dict(pairs("strength", self.strength, "left=contrast_left"))
            if len(strength) < len(self.strength):
                raise MadcError("--strength names one alternative twice. Give each one column.")
        elif strength and all(Path(name).suffix.lower() == ".mat" for name in files) and strength[0] in "0123456789.":
            strength = numbers("strength", strength)
        parsed = {
            "answer": answer,
            "strength": strength,
            "alternatives": words(self.alternatives),
            "relabel": self._map(),
        }
        return madc.read(files, **(vars(self) | parsed))

    def _map(self) -> Any:
        loads = {".toml": tomllib.loads, ".json": json.loads}.get(Path(self.relabel or "").suffix.lower())
        if loads is None:
            return self.relabel
        try:
            return loads(Path(str(self.relabel)).read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise MadcError(f"The map {self.relabel} cannot be read: {error}.") from None


@Parameter(name="*", group=_MODEL)
@dataclass(kw_only=True)
class Modelling:
    rule: str = "detection"
    """detection, forced, weighted, indecision, hybrid, discrimination, identification or logit."""
    psychophysical: str = "free"
    """How d grows with strength: free, naka-rushton, linear or power."""
    d: Annotated[str | None, Parameter(name="--d")] = None
    """Formula for sensitivity, such as "~ location * laser"."""
    c: Annotated[str | None, Parameter(name="--c")] = None
    """Formula for the criterion. "~ 1" is the no-bias model."""
    formula: list[str] = field(default_factory=list)
    """Formula for any other parameter, such as "x50 ~ location * cued" or "lapse ~ laser"."""
    fix: list[str] = field(default_factory=list)
    """NAME=VALUE: hold a parameter, such as n=2 or "c[left]=0.5"."""
    standard: float | None = None
    """Strength of the standard, where each trial compares a test stimulus with it."""
    lapse: bool = False
    """Fit a lapse rate."""
    lapse_to: str = "uniform"
    """Where lapses go: uniform or nogo."""
    finger: bool = False
    """Fit a rate of finger errors."""
    interaction: bool = False
    """Fit an interaction between channels (2-ADCX)."""
    correlation: bool = False
    """Fit a correlation between the channels' noise."""
    noise: str = "gaussian"
    """gaussian, logistic or gumbel."""
    nonnegative: bool = False
    """Keep d at 0 or above."""

    def model(self, changes: str = "") -> Any:
        """`changes` are further settings, as in 'c ~ 1; lapse; rule=weighted'."""
        settings = {name: value for name, value in vars(self).items() if value is not None}
        settings["fixed"] = named_numbers("fix", settings.pop("fix"), "n=2")
        for name in settings["fixed"].keys() & {"lapse", "finger", "interaction", "correlation"}:
            settings[name] = True
        for text in [*settings.pop("formula"), *changes.split(";")]:
            if text.strip():
                name, value = _setting(text)
                settings[name] = value
        return madc.Model(**settings)


def _setting(text: str) -> tuple[str, Any]:
    name, mark, value = text.partition("~" if "~" in text else "=")
    name, value = name.strip(" =-").replace("-", "_"), value.strip()
    valid = [entry.name for entry in fields(madc.Model) if entry.name != "fixed"]
    if name not in valid:
        raise MadcError(
            f"{text.strip()!r} does not start with a setting of the model. {choices(name, valid, 'settings')}"
        )
    if mark != "=":
        return name, f"~ {value}" if mark else True
    try:
        return name, float(value)
    except ValueError:
        return name, {"true": True, "false": False}.get(value.lower(), value)


@Parameter(name="*", group=_SAMPLING)
@dataclass(kw_only=True)
class Drawing:
    prior: list[str] = field(default_factory=list)
    """flat; or NAME=CENTRE,SD, such as "d=1.5,0.5"; or the scale of a spread, such as "sd d=0.3"."""
    method: str = "nuts"
    """nuts, metropolis, or prior to ignore the responses."""
    chains: int = 4
    """Number of chains."""
    draws: int | None = None
    """Draws in each chain, after warm-up. By default 1,000, or 3,000 if those fail their checks."""
    tune: int = 500
    """Draws of warm-up."""
    target_accept: float = 0.9
    """Raise it toward 1 if there are divergences."""

    def options(self) -> dict[str, Any]:
        priors: Any = "flat"
        if self.prior != ["flat"]:
            given = {name: numbers("prior", text) for name, text in pairs("prior", self.prior, "d=1.5,0.5", last=True)}
            priors = {name: values[0] if len(values) == 1 else values for name, values in given.items()}
        return {name: value for name, value in vars(self).items() if name != "prior"} | {"priors": priors}


@Parameter(name="*", group=_OUTPUT)
@dataclass(kw_only=True)
class Output:
    json: bool = False
    """Print strict JSON in place of the printout."""
    export: str | None = None
    """Also write the main table to a .csv or .xlsx file."""

    def check(self, inputs: list[str], *others: str | None) -> None:
        """Refuse bad targets before any work is done, so that none is lost and no file is written alone."""
        from madc.report.export import check_kind
        from madc.report.writing import check_target

        targets = [check_target(path, inputs) for path in (self.export, *others) if path]
        if len(set(targets)) < len(targets):
            raise MadcError("Two outputs have the same name. Give each its own.")
        if self.export:
            check_kind(self.export)

    def show(self, result: Any, table: Any, inputs: list[str]) -> None:
        from madc.report.export import export
        from madc.report.records import record
        from madc.report.writing import as_json

        if self.export:
            export(table.reset_index(allow_duplicates=True), self.export, inputs)
        print(as_json(result.to_dict() if hasattr(result, "to_dict") else record(result)) if self.json else result)
