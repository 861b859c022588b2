from aces_gym.cli import app

app(prog_name="aces-gym")
