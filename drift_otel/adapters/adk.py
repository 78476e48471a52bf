"""A gate for Google's Agent Development Kit."""

from google.adk.plugins.base_plugin import BasePlugin

from drift_otel.integrations.frameworks.supervision import Adapter


class DriftPlugin(Adapter, BasePlugin):
    """`App(..., plugins=[DriftPlugin("block")])`.

    A withheld answer raises `drift.Blocked` from the runner. "revise" sends the findings as the session's next message.
    """

    name = "drift_otel"
