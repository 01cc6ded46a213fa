"""Pretrained encoders as files: finding, downloading and checking them. Running them is in `modeling`."""
