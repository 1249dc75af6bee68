"""H∘C∘L∘G: compose, optimise, pack."""
