"""`fedtab init --federation`: a survey of real sites by aggregates."""

from fedtab.errors import FedtabError
from fedtab.federation.messages import Message
from fedtab.sites.site.holdings import OwnFile
from fedtab.sites.site.policy import Policy


def survey_at_site(file: OwnFile, policy: Policy, request: Message) -> Message:
    raise FedtabError("This release has no survey of real sites.")
