import ordsdr
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.registry import METHODS


def test_every_public_estimator_has_a_name_at_the_command_unless_it_takes_an_object():
    public = {name: getattr(ordsdr, name) for name in ordsdr.__all__}
    names = {
        name for name, own in public.items() if isinstance(own, type) and issubclass(own, Reducer)
    }
    assert names == {*METHODS.values(), "CustomReduction", "Reordered"}
