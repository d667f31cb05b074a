"""Patches and decoys under one budget, on an attack graph from your own CSV or .xlsx files.

The exploits have the columns from, to, chance and cost, and may have patch, patch_price and
patched_chance. The assets have host and value, and may have loss. By default it is a small office.
"""

from pathlib import Path

from stackelberg import AttackGraph, InputError, Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower

DATA = Path(__file__).parent / "data"


def scenario(
    exploits: Path | None = None,
    assets: Path | None = None,
    budget: float | None = None,
    entry: str | None = None,
    decoys: str | None = None,
    decoy_price: float = 0.5,
    patch_price: float = 1.0,
    patched_chance: float = 0.0,
    max_patches: int | None = None,
    max_decoys: int | None = None,
    detection: float = 1.0,
    discount: float = 0.95,
    temperature: float | None = None,
    effort: float = 1.0,
    rounds: int = 1,
) -> Pairing:
    """entry, decoys: hosts with commas between. decoy_price: for a unit of seeming value.
    patch_price, patched_chance: if the file has no such column. detection: of a failed exploit."""
    if exploits is None and assets is None:
        exploits, assets = DATA / "exploits.csv", DATA / "assets.csv"
    if exploits is None or assets is None:
        raise InputError("give both exploits and assets, or neither")
    game = AttackGraph(
        exploits,
        assets,
        budget,
        entry=entry,
        decoys=decoys,
        decoy_price=decoy_price,
        patch_price=patch_price,
        patched_chance=patched_chance,
        max_patches=max_patches,
        max_decoys=max_decoys,
        detection=detection,
        discount=discount,
        temperature=temperature,
    )
    return Pairing(game, GradientDesign(effort=effort), SoftmaxFollower(), rounds)
