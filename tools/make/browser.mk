# Opens the reports in the Chromium on PATH. Where there is none, it installs Debian's.
.PHONY: test-browser
test-browser: install
	command -v chromium || command -v chromium-browser || command -v google-chrome || { \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && $$sudo apt-get install -qq --yes --no-install-recommends chromium; }
	$(VENV)/bin/pytest -m browser
