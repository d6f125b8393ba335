"""The app usage model (AUM) of Wang et al. 2019, and its uses."""
