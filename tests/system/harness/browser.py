"""Headless Chromium, which logs what a page prints and requests, and can reach no host."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1366,768",
)


def _program(name):
    path = shutil.which(name)
    assert path, f"{name} is not installed"
    return path


class Browser(webdriver.Chrome):
    keys = webdriver.Keys

    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = _program("chromium")
        for flag in (*_FLAGS, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        if os.geteuid() == 0:  # Chromium refuses to start its sandbox as root
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        super().__init__(service=Service(_program("chromedriver")), options=options)

    def open(self, path):
        """Loads a file, with empty logs."""
        self.get("about:blank")
        self.console()
        self.requests()
        self.get(path.as_uri())

    def press(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()

    def one(self, selector):
        return self.find_element("css selector", selector)

    def all(self, selector):
        return self.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.execute_script(script, selector)

    def console(self):
        """The messages since the last call, uncaught errors and refused loads among them."""
        return [entry["message"] for entry in self.get_log("browser")]

    def requests(self):
        """The addresses that were requested since the last call."""
        events = (json.loads(entry["message"])["message"] for entry in self.get_log("performance"))
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in sent]
