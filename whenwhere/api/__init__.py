"""What `import whenwhere` offers, one module for each part. It calls what the assets call."""
