"""AOT-GAN, the inpainting network behind virtual restoration."""
