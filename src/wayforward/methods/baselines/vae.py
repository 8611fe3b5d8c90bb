"""CF-VAE and the example-based EB-VAE of Mahajan, Tan and Sharma."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from wayforward.arrays import Floats, Ints
from wayforward.errors import WayforwardError, quoted
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.baselines.vae_labels import Feasibility, Pairs, check_pairs
from wayforward.methods.baselines.vectors import Starts
from wayforward.methods.protocol import Task
from wayforward.search.search import Search

if TYPE_CHECKING:
    from wayforward.methods.baselines.vae_training import Trainer


@dataclass(kw_only=True)
class CFVAE(Baseline):
    """A variational autoencoder that decodes a rejected row into an accepted one. It knows no relations.

    The loss is the L1 distance, plus the KL divergence, plus a hinge on the model's margin. The authors
    measure distance in the data's own units and the margin between two sigmoids. Here they are in standard
    deviations and in the median rejected row's shortfall, so that one set of weights serves any table.
    They also flip both classes, given the target as an input; this learns only the way to a yes.

    Args:
        updates: Adam's steps.
        batch_size: Rejected rows in each.
        samples: Codes drawn for each of those rows.
        latent_size: The length of a code.
        learning_rate: Adam's rate, which decays to 0 over the second half of training.
        weight_decay: The L2 penalty on the weights.
        dropout: The share of hidden units that are dropped in training.
        margin: How far past the boundary the hinge reaches.
        validity_weight: The hinge's weight. At the published 94, counterfactuals crowd together.
    """

    name: ClassVar[str] = "cf-vae"

    updates: int = 1000
    batch_size: int = 128
    samples: int = 4
    latent_size: int = 10
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    dropout: float = 0.1
    margin: float = 0.161
    validity_weight: float = 25.2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dropout >= 1:
            raise WayforwardError(f"The setting dropout is a share below 1, not {quoted(self.dropout)}.")
        if self.batch_size < 2:
            raise WayforwardError("The setting batch_size is at least 2, since batches are normalised.")

    def fit(self, task: Task) -> None:
        self._network = self._trained(task, share=1.0).network()

    def _trained(self, task: Task, *, share: float) -> "Trainer":
        """`share` is how much of the whole fit this is."""
        from wayforward.methods.baselines.vae_training import Trainer  # Only fitting needs PyTorch.

        trainer = Trainer(self, task)
        trainer.train(lambda done: task.progress(share * done))
        return trainer

    def raw_ends(self, search: Search, rows: Ints) -> Floats:
        return self._network.ends(Starts.of(search.world, search.row_bounds, rows))


@dataclass(kw_only=True)
class EBVAE(CFVAE):
    """CF-VAE, fine-tuned towards its own feasible counterfactuals and away from its infeasible ones.

    The labels come from a stated rule, not from people: `same_way` and `opposite_ways`, or if both are
    empty, the rules' `implies`. A fitted one has `feasible_share_`, the share of examples that kept it.

    Args:
        same_way: Pairs of features that must rise together and fall together.
        opposite_ways: Pairs in which one must fall when the other rises.
        labelled_share: The share of the rejected training rows whose counterfactuals are labelled; at least
            100 rows, if there are as many.
        examples: Counterfactuals drawn and labelled for each of them.
        tuning_updates: Adam's steps in fine-tuning.
        example_weight: The weight of the similarity to the examples.
        repulsion: How much infeasible examples count, where feasible ones count 1. At the published 1, the
            push cancels the pull, and counterfactuals drift far from the data.
    """

    name: ClassVar[str] = "eb-vae"

    same_way: Pairs = ()
    opposite_ways: Pairs = ()
    labelled_share: float = 0.1
    examples: int = 10
    tuning_updates: int = 500
    example_weight: float = 1085.1
    repulsion: float = 0.35

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pairs("same_way", self.same_way)
        check_pairs("opposite_ways", self.opposite_ways)
        if self.labelled_share > 1:
            raise WayforwardError(
                f"The setting labelled_share is a share up to 1, not {quoted(self.labelled_share)}."
            )

    def fit(self, task: Task) -> None:
        rule = Feasibility.stated(self.same_way, self.opposite_ways, task.world.limits)
        share = self.updates / (self.updates + self.tuning_updates)
        trainer = self._trained(task, share=share)
        examples = trainer.label(rule, self.labelled_share, self.examples)
        self.feasible_share_ = float(examples.feasible.mean())
        trainer.tune(examples, self, lambda done: task.progress(share + (1 - share) * done))
        self._network = trainer.network()
