"""What operators use: the serving policy, verification, explanations and page statistics."""
