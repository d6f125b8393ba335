"""What the guarantee of both kinds of release rests on: clipping, noise, rounds and dates."""
