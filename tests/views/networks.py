from aces_gym.scenario import CAGE2, CATALOGUE, Blue, Host, Red, Reveal, Scenario, Session, Subnet


def network(subnets, unwatched=(), verbs=CAGE2.blue.verbs):
    """Plain hosts in these subnets, with both sides on the first."""
    names = list(dict.fromkeys(name for hosts in subnets.values() for name in hosts))
    sessions = tuple(Session(host=name, user="ubuntu") for name in names if name not in unwatched)
    return Scenario(
        hosts=tuple(Host(name=name, image=CATALOGUE["gateway"], watched=name not in unwatched) for name in names),
        subnets=tuple(Subnet(name=name, hosts=tuple(hosts), address_bits=7) for name, hosts in subnets.items()),
        blue=Blue(verbs=verbs, server=sessions[0], sensors=sessions),
        green=None,
        red=Red(
            foothold=Session(host=names[0], user="root"),
            knows=(Reveal(host=names[0], subnet=True, name=True),),
            entry=names[0],
            target=None,
        ),
    )
