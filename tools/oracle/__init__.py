"""Records oracle cases: what Hugging Face transformers computes for a checkpoint."""
