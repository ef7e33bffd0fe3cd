"""The coordinator's part in a vertical federation's joint prediction of new rows."""

from dataclasses import astuple
from pathlib import Path

from fedtab.data.schema import Schema
from fedtab.data.table import TableOrigin
from fedtab.errors import FedtabError
from fedtab.federation.learner import Federation
from fedtab.files import read_versioned
from fedtab.runs import model as stored
from fedtab.runs.decision import read_decision
from fedtab.runs.server.scoring import Predictor
from fedtab.sites.coordinator import SiteClients, Sites, say
from fedtab.sites.tables import match_ids


def predict_jointly(run: Path, federation: Path, threshold: float | None = None) -> str:
    """Return what to tell the user."""
    at_sites = (run / stored.DESCRIPTION).is_file() and stored.read_at_sites(run)
    if not at_sites or not at_sites["parties"]:
        raise FedtabError(
            f"Name the FILE to predict. Only a vertical run at real sites needs none, and {run} is "
            "not one."
        )
    description = read_versioned(run / stored.DESCRIPTION, stored.FORMAT_VERSION)
    schema, (model, settings) = (
        Schema.from_json(description["schema"]),
        stored.read_model_to_send(run),
    )
    origin = TableOrigin(federation=at_sites["federation"], parties=at_sites["parties"])
    names = [party["name"] for party in origin["parties"]]
    holdings = [schema.indices(party["columns"]) for party in origin["parties"]]
    assignment = {"type": description["type"], "settings": settings, "run": at_sites["run"]}
    decision = read_decision(run)
    if threshold is not None:
        decision = decision.with_threshold(threshold, schema)
    line = list(astuple(decision.recalibration)) if decision.recalibration else None

    def predict() -> int:
        sites.ask("open_file", origin["federation"]["spec"], True)
        match_ids(sites, names)
        sites.ask("assign_prediction", assignment, description["schema"], origin)
        clients = SiteClients(sites.connections)
        predictor = Predictor(Federation(schema, clients, seed=0, holdings=holdings), model)
        clients.tell("stage_new_rows")
        predictor.predict_staged_rows()
        written = clients.sum("write_predictions", line, decision.threshold, to=predictor.labelled)
        return int(written[0])

    with Sites(federation, names, say) as sites:
        rows = sites.persist(predict)
    place = f"runs/{at_sites['run']}/predictions.csv"
    return f"{names[0]} has the predictions for {rows:,} rows in its folder, as {place}."
