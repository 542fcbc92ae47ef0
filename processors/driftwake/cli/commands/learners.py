lazy from driftwake.learners import LEARNERS, list_parameters


def learners() -> None:
    """List the learners, with their parameters and defaults."""
    for name, learner in LEARNERS.items():
        print(name)
        for parameter in list_parameters(learner):
            print(f"  {f'{parameter.name}={parameter.default}':<22} {parameter.help}")
