"""What the point-cloud examples share: files, a generated scene, training and the picture."""
