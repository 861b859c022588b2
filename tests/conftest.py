import gc

gc.set_threshold(50_000)  # as the command does: raes makes millions of objects
