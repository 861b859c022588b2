"""Replay a recorded official episode through the public API, and name the first difference."""

import numpy as np

from aces_gym import cage4


def first_difference(episode):
    """``episode`` is what ``official.record`` gives. Gives None if all is equal."""
    for observation in ("challenge", "hosts"):
        for step, ours in enumerate(_replay(episode, observation)):
            for name, value in ours.items():
                theirs = _official(episode, name, step)
                if not np.array_equal(value, theirs):
                    return f"step {step}: {name} is {_unlike(value, theirs)}"
    return None


def _official(episode, name, step):
    if name in ("names", "columns"):
        return episode[name]
    is_host = np.array(["router" not in host and "internet" not in host for host in episode["host_names"]])
    if name == "host_names":
        return episode[name][is_host]
    if name == "running":
        return step < len(episode["actions"])
    if name == "score":
        rewards = episode["rewards"][:, 0]
        return [rewards[:step].sum(), rewards[:step].sum(), rewards[:-1][:step].sum()]
    if name == "truths":
        *plain, total, services = episode[name][step, is_host].T.astype(float)
        return np.column_stack([*plain, np.round(total / services, 2)])
    return episode[name][step - 1 if name in ("rewards", "red_actions") else step]


def _replay(episode, observation):
    env = cage4.parallel_env(
        red=str(episode["red"]), steps=int(episode["steps"]), pad=bool(episode["pad"]), observation=observation
    )
    observations, infos = env.reset(seed=int(episode["seed"]))
    if episode["continued"]:
        observations, infos = env.reset(options={"continue_stream": True})
    names = ["padding" if "padding" in name else name for own in env.action_names.values() for name in own]
    facts = {"names": names, "columns": cage4.HOST_COLUMNS, "host_names": sorted(env.truth().hosts)}
    yield facts | _shown(env, observations, infos)
    for actions, messages in zip(episode["actions"], episode["messages"], strict=True):
        actions, messages = (dict(zip(cage4.AGENTS, part, strict=True)) for part in (actions, messages))
        observations, rewards, _, _, infos = env.step(actions, messages)
        red = ["sleep" if steps_left else action for action, steps_left in env.truth().red.values()]
        yield _shown(env, observations, infos) | {"rewards": list(rewards.values()), "red_actions": red}


def _shown(env, observations, infos):
    score = env.score
    shown = {
        "stream": str(env.engine.stream_state(0)),
        "running": bool(env.agents),
        "masks": np.concatenate([info["action_mask"] for info in infos.values()]),
        "score": [score.total, score.local_work + score.access + score.impact + score.restore, score.challenge_total],
        "truths": [
            [("none", "user", "privileged").index(access), stopped, decoys, np.round(100 * reliability, 2)]
            for _, (access, stopped, reliability, decoys) in sorted(env.truth().hosts.items())
        ],
    }
    if not isinstance(observations[cage4.AGENTS[0]], dict):
        return shown | {"vectors": np.concatenate(list(observations.values()))}
    for part, counted in (("hosts", env.game.hosts), ("subnets", env.game.subnets)):
        rows = [np.split(seen[part], [len(counted[agent])]) for agent, seen in observations.items()]
        blank = [255 * name.endswith("_age") for name in cage4.HOST_COLUMNS] if part == "hosts" else 0
        padding = [rest for _, rest in rows if (rest != blank).any()]  # none may differ from an absent host
        shown[part] = np.concatenate([own for own, _ in rows] + padding)
    shown["status"] = np.concatenate([seen["status"] for seen in observations.values()])
    return shown | {"inbox": np.concatenate([seen["messages"].ravel() for seen in observations.values()])}


def _unlike(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return f"of shape {ours.shape}, and officially of shape {theirs.shape}"
    at = tuple(np.argwhere(ours != theirs)[0].tolist())
    return f"{ours[at]} at {at}, and officially {theirs[at]}"
