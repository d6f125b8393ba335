"""Files in S3, Google Cloud Storage and Azure. `obstore` is imported only once one is used."""
