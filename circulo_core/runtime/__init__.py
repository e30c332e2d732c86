"""What any process needs: settings, background jobs, batching, the clock and telemetry."""
