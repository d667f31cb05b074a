"""RewardLearningDesign and its choice of announcements."""
