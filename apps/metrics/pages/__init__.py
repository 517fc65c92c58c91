"""What the pages of a semantic model show and edit."""
