"""Written text, jargon, and aligning imperfect transcripts."""

from __future__ import annotations

import os
import re
from dataclasses import replace

import jiwer
import numpy as np
from synthesise import VOICE, synthesise

import wfst_asr as asr
from benchmarks.data import RATE, SPEECH, transcribed, word_error_rate
from benchmarks.measure import Figures
from wfst_asr.corpus import read_corpus
from wfst_asr.text.words import plain_words
from wfst_asr.train.align import align

JARGON = """Kubernetes, RabbitMQ, PostgreSQL: postgres q l, Grafana, Terraform, Redis, Nginx: engine x, gRPC, GraphQL,
    Ansible, Prometheus, MongoDB, Elasticsearch, PyTorch, TensorFlow, Jira, Datadog, Istio, DynamoDB, OAuth: oh auth,
    Kibana, Memcached: mem cash d, Webpack, GitLab, Splunk, Zookeeper, CloudFront, BigQuery, Okta, Figma"""
UNSEEN_JARGON = """Kafka, Vercel, Supabase, PagerDuty, OpenShift, Jenkins, Logstash, MariaDB, NumPy: num pie,
    TypeScript, Snowflake, Databricks, Cloudflare, Twilio, Zendesk, HubSpot, Bitbucket, WireGuard, InfluxDB,
    Traefik: traffic, Gradle, Kotlin, FastAPI, Hadoop, Tableau, Airflow, Netlify, Sentry, CockroachDB, Pulumi"""
"""Model-written. The odds were chosen on the first list, which TUNING selects. After a colon is how a
synthetic voice is told to say it; only Nginx is favoured with that."""
CARRIERS = (
    "We moved the service to {} last week.",
    "{} is down again this morning.",
    "Can you check the {} logs for me?",
)
VOICES = VOICE, "en/en_US/john/medium/en_US-john-medium.onnx"


def written() -> Figures:
    """WER of sentences joined in fours, as spoken and as written. CORPUS needs capitals; MODEL may be set."""
    utterances, recognizer = (
        read_corpus(os.environ["CORPUS"]).utterances,
        asr.Recognizer("dictation", model=os.environ.get("MODEL")),
    )
    fours = [utterances[at : at + 4] for at in range(0, len(utterances) - 3, 4 * int(os.environ.get("EVERY", 1)))]
    results = [recognizer.decode(np.concatenate([one.samples(RATE) for one in four]), rate=RATE) for four in fours]
    truths = [" ".join(one.text for one in four) for four in fours]
    spoken = word_error_rate(
        [" ".join(plain_words(one.replace("-", " "))) for one in truths], [one.text for one in results]
    )
    figures = {"as spoken": spoken}
    for name, texts in ("text", [one.text for one in results]), ("written", [one.written for one in results]):
        figures[f"{name}, counting case, digits and sentence ends"] = 100 * jiwer.wer(
            [*map(_marked, truths)], [*map(_marked, texts)]
        )
    return figures


def _marked(text: str) -> str:
    return " ".join(re.sub("[?!]", ".", re.sub(r"[^\w\s'.?!$%]", "", text.replace("-", " ").replace("’", "'"))).split())


def jargon() -> Figures:
    """Product names in synthetic speech, with and without `favour`; and how often one is inserted into real prose."""
    listed = JARGON if os.environ.get("TUNING") else UNSEEN_JARGON
    said = {
        term.strip(): (spoken or term).strip() for term, _, spoken in (one.partition(":") for one in listed.split(","))
    }
    favoured, model = [term.replace("Nginx", "engine x -> Nginx") for term in said], os.environ.get("MODEL")
    clips = [
        (term, synthesise(CARRIERS[(number + turn) % 3].format(said[term]), voice))
        for number, term in enumerate(said)
        for turn, voice in enumerate(VOICES)
    ]
    figures = {}
    for name, favour in ("plain", ()), ("favoured", favoured):
        recognizer = asr.Recognizer("dictation", favour=favour, model=model)
        heard = [(term, recognizer.decode(samples, rate=RATE).written) for term, samples in clips]
        figures[f"{name}: % found"] = 100 * float(np.mean([term.lower() in text.lower() for term, text in heard]))
    prose, texts = transcribed("voices", every=2)
    inserted = [
        word for one in prose for word in plain_words(recognizer.decode(one, rate=RATE).written) if word in said
    ]
    missed = [text for term, text in heard if term not in text]
    return figures | {f"inserted into {len(' '.join(texts).split())} words": inserted, "missed": missed}


def imperfect_transcripts() -> Figures:
    """Five utterances as one, with a heading that nobody reads, and without the text of the third."""
    utterances, model, found = read_corpus(SPEECH / "librispeech-dev").utterances, asr.load_model(), []
    heading = tuple("chapter the seventh a visit from the north".split())
    for five in (utterances[at : at + 5] for at in range(0, len(utterances), 10)):
        samples, (before, after) = (
            [one.samples(RATE) for one in five],
            ([word for one in part for word in one.words] for part in (five[:2], five[3:])),
        )
        aligned = align(
            replace(five[0], words=(*heading, *before, *after)), model, samples=np.concatenate(samples), loosely=True
        )
        start, end = np.cumsum([len(one) / RATE for one in samples])[1:3]
        kept, (unread, read) = set(aligned.places), np.split(np.arange(len(aligned.utterance.words)), [len(heading)])
        is_passed = any(one.start < (start + end) / 2 < one.end for one in aligned.passed_over)
        strayed = sum(start < (word.start + word.end) / 2 < end for word in aligned.words)
        found.append(
            (len({*unread} - kept) / len(unread), len({*read} & kept) / len(read), is_passed, strayed / len(read))
        )
    names = "heading's words skipped", "other words kept", "missing speech reported", "words put in that speech"
    return {f"{name} %": 100 * float(share) for name, share in zip(names, np.mean(found, axis=0), strict=True)}


BENCHMARKS = written, jargon, imperfect_transcripts
