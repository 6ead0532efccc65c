"""The steps of a preparation, a file each: a record that applies it, and how it is learnt."""
