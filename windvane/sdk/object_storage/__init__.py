"""Paths into S3, GCS, Azure and the local disk, through the providers' fsspec file systems."""
