from django.urls import include, path

from orchestrator.api.login import LoginView

urlpatterns = [
    path("auth/token", LoginView.as_view()),
    path("api/v2/", include("orchestrator.api.v2.urls")),
]
