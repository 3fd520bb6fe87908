"""From a posterior to evidence: score tests, tails, bands, multiscale contrasts and scans."""
