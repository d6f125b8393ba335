"""The app usage model (AUM): a mixture of usage patterns, fitted by Gibbs sampling."""
