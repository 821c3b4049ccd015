"""Short ways to write the queries that many panels share. Most give a query by its legend."""


def by(label: str, series: str) -> dict[str, str]:
    return {f"{{{{{label}}}}}": f"sum by ({label}) ({series})"}


def top(label: str, query: str) -> dict[str, str]:
    return {f"{{{{{label}}}}}": f"topk(10, {query})"}


def rise(series: str) -> str:
    return f"increase({series}[$__interval])"


def total(label: str, series: str) -> str:
    return f"round(sum by ({label}) (increase({series}[$__range]))) > 0"


def quantile(share: float, histogram: str, labels: str = "le") -> str:
    return f"histogram_quantile({share}, sum by ({labels}) (rate({histogram}_bucket[$__rate_interval])))"


def spread(histogram: str) -> dict[str, str]:
    return {
        "median": quantile(0.5, histogram),
        "95%": quantile(0.95, histogram),
        "99%": quantile(0.99, histogram),
    }


def mean(metric: str, selector: str) -> str:
    return " / ".join(f"rate({metric}_{part}{{{selector}}}[$__rate_interval])" for part in ("sum", "count"))
