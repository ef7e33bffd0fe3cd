"""CatBoost, LightGBM and the authors' TabM on all clients' rows, with a search.

The first trial has the library's usual settings, and Optuna proposes the others. Every trial stops
early on the validation rows, and the lowest validation loss wins. Categories go in as categories.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import optuna
import pandas as pd
from sklearn.metrics import accuracy_score, log_loss, mean_squared_error, r2_score
from sklearn.preprocessing import QuantileTransformer

from benchmarks.clock import Sample, Stopwatch
from benchmarks.peers.isolated import receive_task, report

ROUNDS, PATIENCE = 1000, 100
EPOCHS, EPOCH_PATIENCE, BATCH_ROWS = 200, 16, 256
MEMBERS, WIDTH = 8, 128
MOST_EMBEDDED = 100  # columns; an embedding for each pixel would take hours


class Table(NamedTuple):
    """features, targets: of the training, the validation and the test rows."""

    features: list[pd.DataFrame]
    targets: list[np.ndarray]
    categorical: list[str]
    classes: int


# The predictions for the validation and the test rows.
Fit = Callable[[Table, optuna.Trial | None, int], list[np.ndarray]]


def catboost(table: Table, trial: optuna.Trial | None, seed: int) -> list[np.ndarray]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    settings: dict[str, Any] = {}
    if trial:
        settings = {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.2, log=True),
            "depth": trial.suggest_int("depth", 3, 8),
            "l2_leaf_reg": trial.suggest_float("l2_leaf_reg", 0.5, 20, log=True),
        }
    model = (CatBoostClassifier if table.classes else CatBoostRegressor)(
        iterations=ROUNDS,
        early_stopping_rounds=PATIENCE,
        cat_features=table.categorical,
        random_seed=seed,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        **settings,
    )
    train, valid, test = table.features
    model.fit(train, table.targets[0], eval_set=(valid, table.targets[1]))
    return [(model.predict_proba if table.classes else model.predict)(x) for x in (valid, test)]


def lightgbm(table: Table, trial: optuna.Trial | None, seed: int) -> list[np.ndarray]:
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    settings: dict[str, Any] = {}
    if trial:
        settings = {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.2, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 4, 128, log=True),
            "min_child_samples": trial.suggest_int("min_child_samples", 2, 50, log=True),
            "reg_lambda": trial.suggest_float("reg_lambda", 0.1, 30, log=True),
            "subsample": trial.suggest_float("subsample", 0.5, 1),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.4, 1),
            "subsample_freq": 1,
        }
    model = (LGBMClassifier if table.classes else LGBMRegressor)(
        n_estimators=ROUNDS, random_state=seed, n_jobs=1, verbose=-1, **settings
    )
    train, valid, test = table.features
    model.fit(
        train,
        table.targets[0],
        eval_set=[(valid, table.targets[1])],
        categorical_feature=table.categorical,
        callbacks=[early_stopping(PATIENCE, verbose=False)],
    )
    return [(model.predict_proba if table.classes else model.predict)(x) for x in (valid, test)]


def tabm(table: Table, trial: optuna.Trial | None, seed: int) -> list[np.ndarray]:
    """It has the size of fedtab's `tabm`, as the authors' default suits a GPU."""
    import torch
    from rtdl_num_embeddings import PiecewiseLinearEmbeddings, compute_bins
    from tabm import TabM

    rate, decay, dropout, blocks = 0.002, 0.0003, 0.1, 2
    if trial:
        rate = trial.suggest_float("learning_rate", 0.0005, 0.005, log=True)
        decay = trial.suggest_float("weight_decay", 0.0001, 0.1, log=True)
        dropout, blocks = trial.suggest_float("dropout", 0, 0.4), trial.suggest_int("blocks", 1, 3)
    torch.manual_seed(seed)
    numbers = [torch.tensor(part, dtype=torch.float32) for part in _normalised(table)]
    codes = [torch.tensor(part[table.categorical].to_numpy(np.int64)) for part in table.features]
    width, embeddings = numbers[0].shape[1], None
    if 0 < width <= MOST_EMBEDDED:
        bins = compute_bins(numbers[0], n_bins=48)
        embeddings = PiecewiseLinearEmbeddings(bins, 16, activation=False, version="B")
    model = TabM.make(
        n_num_features=width,
        cat_cardinalities=(torch.cat(codes).amax(0) + 1).tolist() if table.categorical else [],
        d_out=table.classes or 1,
        num_embeddings=embeddings,
        k=MEMBERS,
        n_blocks=blocks,
        d_block=WIDTH,
        dropout=dropout,
    )
    centre, spread = table.targets[0].mean(), table.targets[0].std()
    standard = (table.targets[0] - centre) / spread
    target = torch.tensor(table.targets[0] if table.classes else standard.astype(np.float32))

    def outputs(part: int, rows: Any) -> torch.Tensor:
        return model(
            numbers[part][rows] if width else None, codes[part][rows] if table.categorical else None
        )

    def predicted(part: int) -> np.ndarray:
        with torch.no_grad():
            each = torch.cat([outputs(part, r) for r in torch.arange(len(codes[part])).split(1024)])
        if table.classes:
            return each.double().softmax(2).mean(1).numpy()
        return centre + spread * each.mean(1)[:, 0].numpy()

    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True)
    losses: list[float] = []
    while not losses or len(losses) < min(EPOCHS, losses.index(min(losses)) + 1 + EPOCH_PATIENCE):
        model.train()
        for rows in torch.randperm(len(target)).split(BATCH_ROWS):
            each, truth = outputs(0, rows).flatten(0, 1), target[rows].repeat_interleave(MEMBERS)
            optimiser.zero_grad()
            if table.classes:
                torch.nn.functional.cross_entropy(each, truth).backward()
            else:
                torch.nn.functional.mse_loss(each[:, 0], truth).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
        model.eval()
        losses.append(loss(table, predicted(1)))
        if losses[-1] == min(losses):
            best = copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    return [predicted(1), predicted(2)]


def _normalised(table: Table) -> list[np.ndarray]:
    """The numeric columns that vary, made normal as the authors do. Pixels are only scaled."""
    numbers = [part.drop(columns=table.categorical) for part in table.features]
    varies, median = numbers[0].nunique() > 1, numbers[0].median()
    parts = [part.fillna(median).loc[:, varies].to_numpy(float) for part in numbers]
    if not 0 < varies.sum() <= MOST_EMBEDDED:
        return [(part - parts[0].mean(0)) / (parts[0].std() if part.size else 1) for part in parts]
    noise = np.random.default_rng(0).normal(0, 1e-5, parts[0].shape)
    quantiles = max(min(len(parts[0]) // 30, 1000), 10)
    transformer = QuantileTransformer(
        n_quantiles=quantiles, output_distribution="normal", subsample=None
    )
    return [*map(transformer.fit(parts[0] + noise).transform, parts)]


def loss(table: Table, predicted: np.ndarray) -> float:
    if table.classes:
        return log_loss(table.targets[1], predicted, labels=range(table.classes))
    return mean_squared_error(table.targets[1], predicted)


def search(fit: Fit, table: Table, trials: int, seed: int) -> float:
    """Return the test score of the trial that the validation rows choose."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=seed))
    outcomes = [fit(table, None, seed)]
    for _ in range(trials - 1):
        trial = study.ask()
        outcomes.append(fit(table, trial, seed))
        study.tell(trial, loss(table, outcomes[-1][0]))
    _, predicted = min(outcomes, key=lambda outcome: loss(table, outcome[0]))
    if table.classes:
        return accuracy_score(table.targets[2], predicted.argmax(axis=1))
    return r2_score(table.targets[2], predicted)


def read_table(task: dict[str, np.ndarray]) -> Table:
    names = [f"x{index}" for index in range(len(task["is_categorical"]))]
    categorical = [name for name, flag in zip(names, task["is_categorical"], strict=True) if flag]
    parts = ("train", "valid", "test")
    frames = [pd.DataFrame(task[f"{part}_features"], columns=names) for part in parts]
    for frame in frames:
        frame[categorical] = frame[categorical].fillna(-1).astype(int) + 1  # a gap is category 0
    targets = [task[f"{part}_target"] for part in parts]
    return Table(frames, targets, categorical, int(task["classes"]))


if __name__ == "__main__":
    task, watch = receive_task(), Stopwatch()
    fits: dict[str, Fit] = {"CatBoost": catboost, "LightGBM": lightgbm, "TabM": tabm}
    score = search(
        fits[str(task["peer"])], read_table(task), int(task["trials"]), int(task["seed"])
    )
    report(Sample(watch.read(), float(score)))
