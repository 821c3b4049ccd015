from django.urls import include, path

from orchestrator.api.login import LoginView
from orchestrator.api.openapi import views as openapi

urlpatterns = [
    path("auth/token", LoginView.as_view()),
    path("openapi.json", openapi.schema, {"version": "v2"}, name="openapi-v2"),
    path("docs", openapi.page, {"version": "v2"}),
    path("api/v1/", include("orchestrator.api.v1.urls")),
    path("api/v2/", include("orchestrator.api.v2.urls")),
]
