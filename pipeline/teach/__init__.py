"""What users tell patchkin beyond their tags."""
