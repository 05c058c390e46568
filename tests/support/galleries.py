"""Galleries for a decoder, without running a backbone."""

from simon.alignment.saved import member_folders, read_model
from simon.results.single_trials import stored_embeddings


def stored_gallery(root, run, decoder):
    """Return a run's test images, from the workspace's own embeddings."""
    members = [read_model(folder) for folder in member_folders(root / run)]
    images = members[0].test_images
    return decoder.gallery_of(images, [stored_embeddings(root, saved, images) for saved in members])
