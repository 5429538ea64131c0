# Two custom retry policies in a chain. The task pretends that a server throttles its first try.
apiVersion: kubedag.io/v1alpha1
kind: Dag
metadata: {name: retry-policies}
spec:
  tasks:
    - id: fetch
      python:
        source: |
          from urllib.error import HTTPError

          def main(ti):
              if ti.try_number == 1:
                  raise HTTPError("https://api.example/sales", 429, "Too Many Requests", {"Retry-After": "2"}, None)
      retries: 3
      retryPolicy:
        chain:
          - custom:
              source: |
                """An old interval that fails will not mend itself, so show it at once."""
                from kubedag.sdk import RetryDecision

                def evaluate(exception, try_number, max_tries, context):
                    if context["dag_run"].run_type == "backfill":
                        return RetryDecision.fail("backfill runs are not retried")
                    return RetryDecision.default()
          - custom:
              source: |
                """Honours Retry-After on 429, retries 5xx and fails other 4xx, for urllib, requests and httpx."""
                from datetime import datetime, timedelta, timezone
                from email.utils import parsedate_to_datetime

                from kubedag.sdk import RetryDecision

                def evaluate(exception, try_number, max_tries, context):
                    response = getattr(exception, "response", exception)
                    status = getattr(response, "status_code", None) or getattr(response, "status", None) or 0
                    if status == 429:
                        return RetryDecision.retry(wait(response.headers.get("Retry-After")), "throttled")
                    if status >= 500:
                        return RetryDecision.retry(reason=f"HTTP {status}")
                    return RetryDecision.fail(f"HTTP {status}") if status >= 400 else RetryDecision.default()

                def wait(header):
                    if not header or header.isdigit():
                        return timedelta(seconds=int(header)) if header else None
                    return max(parsedate_to_datetime(header) - datetime.now(timezone.utc), timedelta())
