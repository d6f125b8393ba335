"""Events, places, routines and contrasts, after Rawassizadeh et al. 2019."""
