"""What a user's subclass of an algorithm keeps of its parent, and what it is told of its mistakes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import torchq as tq
from torchq.algorithms.q_learning import QRule
from torchq.algorithms.zap import ZapRule
from torchq.errors import InputError

from support import close, same_state

SIX = tq.problems.six_state()


class ScaledRule(QRule):
    scale: float


@dataclass(frozen=True, kw_only=True)
class ScaledOptions(tq.Options):
    scale: float = 1.0
    squash: object = None


class Scaled(tq.QLearning):
    rule_type = ScaledRule
    traits = tq.Traits(options=ScaledOptions)

    def own_fields(self, weights):
        return {"scale": self.options.scale}


def trained(kind):
    agent = kind(SIX, 0.9, runs=3)
    tq.train(agent, SIX, 200)
    return agent


@pytest.mark.parametrize("parent", [tq.DoubleQ, tq.RelativeQ, tq.Sarsa])
def test_traits_that_are_left_out_are_inherited(parent):
    class Renamed(parent):
        traits = tq.Traits(name="renamed")

    assert same_state(trained(Renamed), trained(parent))


def test_own_options_must_extend_the_parents():
    with pytest.raises(InputError) as refusal:

        class Mixed(tq.DoubleQ):
            traits = tq.Traits(options=ScaledOptions)

    assert "must be a subclass of DoubleOptions" in str(refusal.value)


def test_an_unsupported_name_that_nothing_would_check_is_refused():
    with pytest.raises(InputError, match="got 'averaging'"):
        tq.Traits(unsupported=("averaging",))


def test_a_subclass_of_zap_with_fields_of_its_own_keeps_the_newton_gain():
    class MarkedRule(ZapRule):
        mark: float

    class Marked(tq.ZapQ):
        rule_type = MarkedRule

        def own_fields(self, weights):
            return {"mark": 1.0}

    assert same_state(trained(Marked), trained(tq.ZapQ))


def test_exact_may_read_the_space_and_the_layout_while_the_papers_gain_is_found():
    seen = []

    class Curious(tq.RelativeQ):
        def exact(self, mdp):
            seen.append((self.space.n_pairs, self.resolved.layout.size))
            return super().exact(mdp)

    Curious(SIX, 0.9, gain="paper")
    assert seen == [(18, 18)]


def test_text_for_a_numeric_field_is_refused_by_name():
    with pytest.raises(InputError, match="scale must be a number; got 'abc'"):
        Scaled(SIX, 0.9, scale="abc")


def test_an_option_that_is_code_is_not_saved_as_text(tmp_path):
    with pytest.raises(InputError, match="cannot save the option <ufunc 'tanh'>"):
        tq.save(Scaled(SIX, 0.9, squash=np.tanh), tmp_path / "agent")


def test_td_matches_a_labelled_table_with_its_one_action():
    init = pd.DataFrame(np.arange(6.0)[:, None], index=SIX.states).iloc[::-1]
    close(tq.TD(tq.Space(6, 2, states=SIX.states, actions=["a", "b"]), 0.9, init=init).state_values(), np.arange(6))


def test_td_refuses_to_be_remade_on_a_space_that_its_policy_does_not_fit():
    with pytest.raises(InputError, match="policy must have shape"):
        tq.TD(SIX, 0.9, policy=[0] * 6).remade(space=tq.Space(3, 2))


@pytest.mark.parametrize(
    ("agent", "source", "named"), [(tq.RelativeQ, SIX, "RelativeQ"), (tq.RelativeQ(SIX, 0.9), tq.Log, "Log")]
)
def test_a_class_in_place_of_an_object_is_named(agent, source, named):
    with pytest.raises(InputError, match=f"got the class {named} itself"):
        tq.train(agent, source, 1)
